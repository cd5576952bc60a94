"""The `syntope` command.

`entry` starts it and sets its exit status, `arguments` parses its words, `commands` carries out
each command, and the other modules lay out what it prints.
"""

from syntope.cli.entry import main

__all__ = ["main"]
