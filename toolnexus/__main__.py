"""`python -m` on this package runs the command line."""

from .cli import main

raise SystemExit(main())
