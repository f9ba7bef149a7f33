"""Prints server/media/text/unicode_differences.h.

Run it with the Python of the test environment, and give it the path of libutf8proc.so.
"""

import ctypes
import sys
from collections.abc import Callable

from tokenizers import normalizers, pre_tokenizers

HEADER = """\
// Where Hugging Face's tokenizers disagree with utf8proc about a character.
// Written by scripts/unicode_differences.py.

#ifndef TENSORD_SERVER_MEDIA_TEXT_UNICODE_DIFFERENCES_H_
#define TENSORD_SERVER_MEDIA_TEXT_UNICODE_DIFFERENCES_H_

namespace tensord::media {

struct CharacterRange {
  char32_t first;
  char32_t last;
};

// clang-format off"""
FOOTER = """\
// clang-format on

}  // namespace tensord::media

#endif  // TENSORD_SERVER_MEDIA_TEXT_UNICODE_DIFFERENCES_H_"""
CHARACTERS = [chr(c) for c in range(0x80, 0x110000) if not 0xD800 <= c < 0xE000]


def print_table(name: str, differs: Callable[[str], bool]) -> None:
    ranges: list[list[int]] = []
    for code in map(ord, filter(differs, CHARACTERS)):
        if ranges and ranges[-1][1] == code - 1:
            ranges[-1][1] = code
        else:
            ranges.append([code, code])
    print(f"inline constexpr CharacterRange {name}[] = {{")
    for start in range(0, len(ranges), 4):
        print(" ", *(f"{{0x{a:X},0x{b:X}}}," for a, b in ranges[start : start + 4]))
    print("};")


def main() -> None:
    library = ctypes.CDLL(sys.argv[1])
    library.utf8proc_category_string.restype = ctypes.c_char_p
    library.utf8proc_NFKD.restype = ctypes.c_char_p

    def is_in(character: str, *categories: str) -> bool:
        return bool(
            library.utf8proc_category_string(ord(character))
            .decode()
            .startswith(categories)
        )

    clean = normalizers.BertNormalizer(True, False, False, False).normalize_str
    strip_nonspacing = normalizers.BertNormalizer(
        False, False, True, False
    ).normalize_str
    strip_marks = normalizers.StripAccents().normalize_str
    nfd, nfkd = normalizers.NFD().normalize_str, normalizers.NFKD().normalize_str
    split = pre_tokenizers.BertPreTokenizer().pre_tokenize_str

    def is_not_normalized(character: str) -> bool:
        # Between marks of the highest class and the lowest, any other mark moves.
        probes = (f"a\u0345{character}", f"a{character}\u0334")
        if nfkd(character) != character:
            return False
        return any(
            nfkd(p) != library.utf8proc_NFKD(p.encode()).decode() for p in probes
        )

    print(HEADER)
    print_table(
        "kControlDifferences",
        lambda c: c != "\ufffd" and (clean(c) == "") != is_in(c, "Cc", "Cf", "Co"),
    )
    print_table(
        "kPunctuationDifferences",
        lambda c: (len(split(f"a{c}a")) == 3) != is_in(c, "P"),
    )
    print_table("kMarkDifferences", lambda c: (strip_marks(c) == "") != is_in(c, "M"))
    print_table(
        "kNonspacingMarkDifferences",
        lambda c: nfd(c) == c and (strip_nonspacing(c) == "") != is_in(c, "Mn"),
    )
    print_table("kNotNormalized", is_not_normalized)
    print(FOOTER)


if __name__ == "__main__":
    main()
