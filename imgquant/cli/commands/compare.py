"""`imgquant compare`."""

import click

from imgquant.cli import common
lazy from imgquant.analysis.compare import compare_images
lazy from imgquant.batch.discovery import read_input
lazy from imgquant.formats.reading import read_image
lazy from imgquant.reporting.text import format_json_line


@click.command()
@click.argument("original", type=common.PATH_TYPE)
@click.argument("result", type=common.PATH_TYPE)
@common.json_option
@common.max_pixels_option
def compare(original: str, result: str, as_json: bool, max_pixels: int) -> None:
    """Print the MSE, PSNR and SSIMULACRA2 score of RESULT against ORIGINAL.

    \b
    Example:
      imgquant compare photo.png photo-k16.png
    """
    sources = []
    for path in (original, result):
        with common.prefix_errors(path):
            sources.append(read_image(read_input(path), max_pixels))
    with common.prefix_errors(f"{original} and {result}"):
        mse, psnr, score = compare_images(*sources)
    if as_json:
        print(format_json_line({"mse": mse, "psnr": psnr, "score": score}))
    else:
        print(f"MSE    {mse:.3f}")
        print(f"PSNR   {'lossless' if psnr is None else f'{psnr:.2f} dB'}")
        print(f"score  {score:.2f} (SSIMULACRA2)")
