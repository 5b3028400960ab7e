import re
import subprocess
import sys
from pathlib import Path

README = Path(__file__).parents[1] / "README.md"

# Everything that `pip install .` does not bring is made unimportable.
ONLY_RUNTIME_DEPENDENCIES = """
import sys
sys.modules.update(dict.fromkeys(["tensorflow", "keras", "torch", "sklearn", "tqdm", "pytest"]))
"""


def test_the_first_example_prints_what_it_says(tmp_path):
    example = re.search(r"```python\n(.*?)```", README.read_text(encoding="utf-8"), re.S)[1]
    promised = re.findall(r"^print\(.*  # (.*)$", example, re.M)
    command = [sys.executable, "-c", ONLY_RUNTIME_DEPENDENCIES + example]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert promised and result.stdout.splitlines() == promised
