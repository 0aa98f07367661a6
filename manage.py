#!/usr/bin/env python
from qadra.cli import main

if __name__ == "__main__":
    main()
