"""Lets `python -m syntope` stand for the `syntope` command."""

from syntope.cli import main

main()
