"""Options, their defaults and the inference methods' traits. `--help` imports these, so they load no library."""
