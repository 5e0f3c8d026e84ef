"""The streaming word count's combiner and reducer."""

import sys


def main() -> None:
    current = None
    total = 0
    for line in sys.stdin:
        word, _, count = line.partition("\t")
        if word != current:
            if current is not None:
                sys.stdout.write(f"{current}\t{total}\n")
            current = word
            total = 0
        total += int(count)
    if current is not None:
        sys.stdout.write(f"{current}\t{total}\n")


if __name__ == "__main__":
    main()
