"""`sparring-learn`: the config files and flags of `mlagents-learn`, on Sparring's own loop."""

from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    from sparring.cli.shell import collect_less_often, guarded
    from sparring_unity.learn.flags import parse_flags

    if argv is None:
        collect_less_often()
    flags = parse_flags(argv)

    def command() -> int:
        from sparring_unity.learn.command import learn

        learn(flags)
        return 0

    return guarded(command, whole_process=argv is None)
