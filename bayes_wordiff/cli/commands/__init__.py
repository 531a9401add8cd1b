"""The commands. Each function has the name of its command, and its docstring is the help text."""
