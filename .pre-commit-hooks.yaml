# require_serial: one imgquant process parallelizes over its inputs. `--` protects file names that start with a dash.
- id: imgquant
  name: compress images
  description: Compress PNG, GIF and WebP files in place.
  entry: imgquant compress --in-place
  args: [--]
  language: python
  files: (?i)\.(a?png|gif|webp)$
  require_serial: true
- id: imgquant-check
  name: check that images are compressed
  description: Fail if a PNG, GIF or WebP file would shrink by at least --min-savings. Modifies no files.
  entry: imgquant compress --check
  args: [--]
  language: python
  files: (?i)\.(a?png|gif|webp)$
  require_serial: true
- id: imgquant-notebooks
  name: compress images in notebooks
  description: Compress the PNG and GIF outputs and attachments of Jupyter notebooks in place.
  entry: imgquant compress --in-place
  args: [--]
  language: python
  files: (?i)\.ipynb$
  require_serial: true
