"""A live session: an agent inspects and changes a running MuJoCo or Newton program."""
