"""`python -m online_curriculum` is the `online-curriculum` command."""

import sys

from online_curriculum.cli import main

if __name__ == "__main__":
    sys.exit(main())
