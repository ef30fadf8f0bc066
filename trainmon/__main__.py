"""Where the command begins. It runs on import: pip's script goes on to use the job's `re`."""

import sys

from trainmon.launch import bare, isolation

_INTERRUPTED = 130


def main() -> None:
    runs_a_job = sys.argv[1:2] == ["run"]
    try:
        if runs_a_job:
            isolation.restart_without_variables()
        isolation.put_own_modules_first()
        from trainmon.cli.main import main

        main()
    except KeyboardInterrupt:  # While the commands load. After that, click takes it.
        sys.exit(_INTERRUPTED)
    except Exception as error:
        if runs_a_job:
            bare.run_anyway(f"It failed before the start ({error!r}).")
        raise


main()
sys.exit()
