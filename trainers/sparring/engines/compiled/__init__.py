"""The graph as a table of kernels, with gradients derived by rule.

A batch passes through in chunks of rows. In a chunk, a value has a line for each of its numbers,
and a line has a lane for each row. So every operation fills the vector registers, however narrow
its values are. Lines are padded to whole registers; nothing that is summed over rows reads the
padding. A single row that is only acted on is not padded.
"""
