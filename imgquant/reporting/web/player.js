// Draws the before and after previews on two canvases from one clock. An <img> can neither pause nor seek,
// and ImageDecoder requires a secure context, so each frame of an animated WebP is decoded as a still image.

// Returns the frames of a lossless WebP data URL. A still image is one frame.
function parseWebpFrames(url) {
  const bytes = Uint8Array.fromBase64(url.slice(url.indexOf(",") + 1)), view = new DataView(bytes.buffer);
  const readUint24 = (offset) => view.getUint32(offset, true) & 0xffffff;
  const frames = [];
  for (let offset = 12; offset < bytes.length; ) {
    const size = view.getUint32(offset + 4, true), start = offset + 8, end = start + size + (size & 1);
    if (String.fromCharCode(...bytes.subarray(offset, offset + 4)) === "ANMF") {
      const [halfX, halfY, lastX, lastY, duration] = [0, 3, 6, 9, 12].map((field) => readUint24(start + field));
      const bitstream = bytes.subarray(start + 16, end), riffSize = Uint32Array.of(4 + bitstream.length);
      const parts = ["RIFF", riffSize, "WEBP", bitstream];
      frames.push({ x: 2 * halfX, y: 2 * halfY, area: (lastX + 1) * (lastY + 1), duration, parts });
    }
    offset = end;
  }
  return frames.length ? frames : [{ x: 0, y: 0, area: Infinity, duration: 0, parts: [bytes] }];
}

class Player {
  #drawnIndex = -1;
  #targetIndex = 0;
  #isDrawing = false;
  #isClosed = false;
  #animationRequest = null;

  // `urls` has one WebP of `width` x `height` for each of `canvases`. `onChange` runs after each draw, play or pause.
  constructor(canvases, urls, [width, height], onChange) {
    this.sides = canvases.map((canvas, index) => {
      Object.assign(canvas, { width, height });
      return { context: canvas.getContext("2d"), frames: parseWebpFrames(urls[index]) };
    });
    this.canvasArea = width * height;
    this.onChange = onChange;
    let elapsed = 0;
    this.endTimes = this.sides[0].frames.map((frame) => (elapsed += frame.duration));
  }

  get frameCount() { return this.endTimes.length; }
  get drawnIndex() { return this.#drawnIndex; }
  get targetIndex() { return this.#targetIndex; }
  get isPlaying() { return this.#animationRequest !== null; }

  play() {
    let startTime;
    const advanceClock = (now) => {
      startTime ??= now - (this.endTimes[this.#targetIndex - 1] ?? 0);
      const time = (now - startTime) % this.endTimes.at(-1);
      this.seek(this.endTimes.findIndex((endTime) => endTime > time));
      this.#animationRequest = requestAnimationFrame(advanceClock);
    };
    this.#animationRequest ??= requestAnimationFrame(advanceClock);
    this.onChange(this);
  }

  pause() {
    cancelAnimationFrame(this.#animationRequest);
    this.#animationRequest = null;
    this.onChange(this);
  }

  close() {
    this.#isClosed = true;
    cancelAnimationFrame(this.#animationRequest);
  }

  // Requests that arrive during decoding are coalesced. Both sides are drawn in one task, so they never disagree.
  async seek(frameIndex) {
    this.#targetIndex = frameIndex;
    if (this.#isDrawing) return;
    this.#isDrawing = true;
    while (this.#drawnIndex !== this.#targetIndex && !this.#isClosed) {
      const index = this.#targetIndex;
      const patches = await Promise.all(this.sides.flatMap((side) => this.#decodePatches(side, index)));
      for (const { context, x, y, bitmap } of patches) {
        if (!this.#isClosed) {
          context.clearRect(x, y, bitmap.width, bitmap.height);
          context.drawImage(bitmap, x, y);
        }
        bitmap.close();
      }
      this.#drawnIndex = index;
      if (!this.#isClosed) this.onChange(this);
    }
    this.#isDrawing = false;
  }

  // Decodes the frames up to `index`, starting after the drawn frame or at the last full frame, whichever is later.
  #decodePatches({ context, frames }, index) {
    let start = index;
    while (start > 0 && start !== this.#drawnIndex + 1 && frames[start].area < this.canvasArea) start--;
    return frames.slice(start, index + 1).map(async ({ x, y, parts }) => ({
      context, x, y, bitmap: await createImageBitmap(new Blob(parts, { type: "image/webp" })),
    }));
  }
}
