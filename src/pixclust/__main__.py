"""`python -m pixclust`."""

from pixclust.cli import main

if __name__ == "__main__":
    main()
