"""Generate chart.png, icon.png and clusters.gif in the working directory. Requires the `data` extra."""

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw


def draw_chart():
    figure = Figure((6.4, 4), dpi=100, layout="constrained")
    axes = figure.subplots()
    seconds = np.linspace(0, 10, 400)
    for damping in (0.1, 0.3, 0.8):
        envelope = np.exp(-damping * seconds)
        axes.plot(seconds, envelope * np.cos(2.5 * seconds), label=f"damping {damping}")
        axes.fill_between(seconds, -envelope, envelope, alpha=0.12)
    axes.set(title="A damped spring", xlabel="seconds", ylabel="displacement")
    axes.legend()
    axes.grid(alpha=0.3)
    figure.savefig("chart.png", metadata={"Software": None})


def draw_icon():
    y, x = np.mgrid[-1:1:256j, -1:1:256j]
    ball_alpha = np.clip((0.74 - np.hypot(x, y + 0.08)) * 100, 0, 1)
    shadow_alpha = 0.5 * np.clip((0.88 - np.hypot(x, y - 0.1)) * 4, 0, 1) ** 2
    highlight = np.exp(-((x + 0.28) ** 2 + (y + 0.42) ** 2) * 9)[..., None]
    ball_rgb = np.stack([40 + 90 * (x + 1), 150 - 70 * y, 215 - 35 * x], axis=2) * (1 - highlight) + 255 * highlight
    alpha = ball_alpha + shadow_alpha * (1 - ball_alpha)
    color = ball_rgb * (ball_alpha / np.maximum(alpha, 1e-9))[..., None]
    Image.fromarray(np.dstack([color, 255 * alpha]).round().astype(np.uint8)).save("icon.png", optimize=True)


def draw_kmeans_frame(points, labels, centroids, title):
    scale, colors = 3, [(225, 87, 60), (40, 130, 200), (70, 160, 90)]
    image = Image.new("RGB", (360 * scale, 240 * scale), (250, 250, 248))
    draw = ImageDraw.Draw(image, "RGBA")
    draw.rectangle((0, 0, image.width, 28 * scale), (45, 55, 72))
    draw.text((10 * scale, 5 * scale), title, "white", font_size=15 * scale)
    for point, label in zip(points, labels, strict=True):
        draw.circle(tuple(point * scale), 3.4 * scale, (*colors[label], 170))
    for centroid, color in zip(centroids, colors, strict=True):
        draw.circle(tuple(centroid * scale), 9 * scale, color, (30, 30, 30), 2 * scale)
    return image.resize((360, 240), Image.Resampling.LANCZOS)


def draw_clusters():
    rng = np.random.default_rng(4)
    points = np.concatenate([rng.normal(center, 20, (70, 2)) for center in ((85, 95), (190, 165), (285, 100))])
    centroids = np.array([[60.0, 190], [110, 205], [205, 65]])
    frames, durations = [], []
    for iteration in (1, 2, 3):
        labels = np.square(points[:, None] - centroids).sum(axis=2).argmin(axis=1)
        means = np.array([points[labels == label].mean(axis=0) for label in range(3)])
        frames.append(draw_kmeans_frame(points, labels, centroids, f"k-means, round {iteration}: assign"))
        for progress in np.sin(np.linspace(0, np.pi / 2, 9)[1:]) ** 2:
            frames.append(
                draw_kmeans_frame(
                    points, labels, centroids + (means - centroids) * progress, f"k-means, round {iteration}: move"
                )
            )
        durations += [700, *[60] * 7, 500]
        centroids = means
    frames[0].save("clusters.gif", save_all=True, append_images=frames[1:], duration=durations, loop=0)


draw_chart()
draw_icon()
draw_clusters()
