import sys

from edge_aec.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
