"""`python -m jaxca`."""

from jaxca.cli.main import main

main()
