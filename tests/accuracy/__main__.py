import os

# Set before TensorFlow loads, as for the tests.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

from tests.accuracy import page

page.PATH.write_text(page.text(), encoding="utf-8")
