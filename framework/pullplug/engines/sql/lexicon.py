"""How MySQL and MariaDB read quotes and comments. Every pattern that looks at SQL is made of these.

They are bytes, since a statement may hold binary strings, and they need `re.S`.
"""

STRING = rb"""'(?>[^'\\]++|\\.)*+'|"(?>[^"\\]++|\\.)*+\""""
STRING_WITHOUT_ESCAPES = rb"""'[^']*+'|"[^"]*+\""""
"""As it is read while sql_mode has NO_BACKSLASH_ESCAPES."""
QUOTED_NAME = rb"`[^`]*+`"
BLOCK_COMMENT = rb"/\*(?!M?!).*?\*/"
"""A versioned comment, which begins with /*! or /*M!, is run, and so is none."""
LINE_COMMENT = rb"(?:--(?=\s)|\#)[^\r\n]*+"
COMMENT = rb"%b|%b" % (BLOCK_COMMENT, LINE_COMMENT)
QUOTED_OR_COMMENT = rb"%b|%b|%b" % (STRING, QUOTED_NAME, COMMENT)
BEFORE_VERB = rb"(?>[\s(]++|%b|/\*M?!\d*)*+" % COMMENT
DELIMITER = rb"""delimiter[ \t]+['"`]?([^\s'"`]+)[^\r\n]*+"""
