"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const getById = (id) => document.getElementById(id);

function appendElement(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function renderPalette(colors) {
  getById("palette").replaceChildren();
  for (const color of colors) appendElement(getById("palette"), "span", { title: color }).style.background = color;
}
