import subprocess
import sys


def test_without_dask_the_error_gives_the_install_command():
    program = "import sys; sys.modules['dask'] = None; import nearwise; nearwise.distributed"
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert 'pip install ".[dask]"' in ended.stderr.splitlines()[-1]
