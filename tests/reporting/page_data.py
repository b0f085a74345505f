"""Access to the data embedded in an HTML page, without a browser."""

import base64
import json
import re
from pathlib import Path

from helpers import decode_with_pillow


def read_page_data(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', Path(path).read_text())[1])


def decode_data_url(url):
    return decode_with_pillow(base64.b64decode(url.partition(",")[2]))
