"""The limits that keep memory constant and refusals quick. See docs/reference/log-files.md."""

from online_curriculum._soundness import LARGEST

# Characters in a line or message, and in the names of its columns: 100 for each of MAX_COLUMNS.
MAX_LINE = 1_000_000
# Characters in a file of an API's replies, or in InfluxDB's export, which are held in memory.
MAX_DOCUMENT = 50_000_000
# The series of line protocol that are watched at once for a point on several lines.
MAX_SERIES = 100_000
# A row wider than this is a file with lost line breaks, or identifiers used as keys.
MAX_COLUMNS = 10_000
# Keys that first appear after the sample. An endless supply of them is identifiers.
MAX_LATE_COLUMNS = 1_000
# Words for "no value", past which a new one is a fault.
MAX_MISSING_WORDS = 10
# Far deeper than real events, and far below Python's recursion limit.
MAX_DEPTH = 32
# How far to look for a closing quote before calling it unclosed.
MAX_QUOTED_LINES = 1_000
# The rows of totals that may end a file, and the same with the empty lines among and after them.
MAX_TOTALS = 10
MAX_FOOTER_LINES = 1_000
# The categories of one column that get an indicator of their own. The rest share one.
MAX_CATEGORIES = 100
# The indicators in one row for which `x` still has the zeros, which take time. Up to the first
# number every model gets them, as they help the gate. Up to the second, one that needs them does.
FEW_INDICATORS = 300
MAX_INDICATORS = 3_000
# A softmax model keeps weights for each class.
MAX_CLASSES = 1_000
# The largest size of a number in a cell, which is the largest that a learner takes.
MAX_NUMBER = LARGEST
# An .xlsx file: Excel's own limit; how far it may unpack; and the texts
# and styles that its sheets share, which are held in memory.
MAX_SHEET_ROWS = 1_048_576
MAX_INFLATION = 100
MAX_SHARED_BYTES = 100_000_000

# Lines that show a table's separator and header.
HEAD_LINES = 100
# Lines that start with "#" above them, as in a download for many sites.
MAX_COMMENTS = 10_000
# The sample that shows each column's kind ends at whichever of these comes first.
SAMPLE_ROWS = 1_000
SAMPLE_SIZE = 4_000_000
# How far to look for a second row with a value, before a column is taken for identifiers.
REPEAT_ROWS = 20_000
# Characters in the names of its cells, which nesting makes far longer than their lines.
SAMPLE_NAMES = 10 * SAMPLE_SIZE
# Characters or bytes in a chunk of rows, past which it ends early.
MAX_CHUNK_SIZE = 32_000_000
# A log that must be put in order of time is held in memory for that.
MAX_SORTED_ROWS = 2_000_000
