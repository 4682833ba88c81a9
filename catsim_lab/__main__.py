"""`python -m catsim_lab` is the same as `catsim-lab`."""

from catsim_lab.cli.main import main

if __name__ == "__main__":
    main()
