from libc.stdint cimport int32_t, uint64_t
from libc.stdlib cimport calloc, free


cdef extern from "csv.h" nogil:
    enum:
        GDA_CSV_MOST_POWER
        GDA_CSV_NO_MARK

    ctypedef struct gda_csv_word:
        const char *text
        size_t length
        double value

    ctypedef struct gda_csv_dialect:
        char delimiter
        int decimal_mark
        const gda_csv_word *words
        size_t n_words
        const uint64_t *powers

    ctypedef struct gda_csv_column:
        double *numbers
        int32_t *offsets
        char *text

    size_t gda_csv_whole_rows(const char *, size_t, char)
    size_t gda_csv_count_lines(const char *, size_t)
    ptrdiff_t gda_csv_parse(
        const char *, size_t, const gda_csv_dialect *, const gda_csv_column *, size_t, size_t
    )


def csv_whole_rows(const unsigned char[::1] text, char delimiter):
    """The bytes and the lines that the whole CSV rows at the start of `text` take up."""
    cdef size_t size = text.shape[0], n_lines = 0
    if size:
        with nogil:
            size = gda_csv_whole_rows(<const char *>&text[0], size, delimiter)
            n_lines = gda_csv_count_lines(<const char *>&text[0], size)
    return size, n_lines


cdef class CsvParser:
    """Parses blocks of CSV rows, on any number of threads; see csv.h."""

    cdef gda_csv_dialect dialect
    cdef gda_csv_word *words
    cdef uint64_t powers[2 * GDA_CSV_MOST_POWER + 1]
    cdef tuple spellings, numeric, textual
    cdef size_t n_columns

    def __cinit__(self, char delimiter, mark, dict words, size_t n_columns, numeric, textual):
        self.spellings, self.numeric, self.textual = tuple(words), tuple(numeric), tuple(textual)
        if not all(0 <= position < n_columns for position in self.numeric + self.textual):
            raise ValueError("a position is outside the table")
        self.n_columns = n_columns
        self.words = <gda_csv_word *>calloc(len(words) + 1, sizeof(gda_csv_word))
        if not self.words:
            raise MemoryError
        for i, spelling in enumerate(self.spellings):
            self.words[i] = gda_csv_word(<bytes?>spelling, len(spelling), words[spelling])
        power = 1
        for i in range(GDA_CSV_MOST_POWER + 1):
            bits = power.bit_length()
            self.powers[GDA_CSV_MOST_POWER - i] = (1 << 63 + bits) // power if i else 0
            self.powers[GDA_CSV_MOST_POWER + i] = (power << 64) >> bits
            power *= 10
        self.dialect.delimiter = delimiter
        self.dialect.decimal_mark = ord(mark) if mark else GDA_CSV_NO_MARK
        self.dialect.words = self.words
        self.dialect.n_words = len(words)
        self.dialect.powers = &self.powers[0]

    def __dealloc__(self):
        free(self.words)

    def parse(
        self, const unsigned char[::1] block, double[:, ::1] numbers, int32_t[:, ::1] offsets,
        unsigned char[:, ::1] text
    ):
        """Fill a row of each array for each column; give the number of CSV rows, or -1."""
        cdef ptrdiff_t n_rows, most_rows = numbers.shape[1], i
        if (
            numbers.shape[0] != len(self.numeric)
            or not offsets.shape[0] == text.shape[0] == len(self.textual)
            or not 0 < most_rows < offsets.shape[1]
            or not 0 < block.shape[0] <= text.shape[1]
        ):
            raise ValueError("the arrays do not match the block")
        cdef gda_csv_column *columns = <gda_csv_column *>calloc(
            self.n_columns, sizeof(gda_csv_column)
        )
        if not columns:
            raise MemoryError
        for i, position in enumerate(self.numeric):
            columns[position].numbers = &numbers[i, 0]
        for i, position in enumerate(self.textual):
            offsets[i, 0] = 0
            columns[position].offsets = &offsets[i, 0]
            columns[position].text = <char *>&text[i, 0]
        with nogil:
            n_rows = gda_csv_parse(
                <const char *>&block[0], block.shape[0], &self.dialect,
                columns, self.n_columns, most_rows,
            )
        free(columns)
        return n_rows
