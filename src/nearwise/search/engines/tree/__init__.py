"""kd-trees and ball trees: one shape and one walk, with two kinds of bound.

Rows are cut along one axis at a time into leaves of up to 32. Five or so levels of cuts are then
merged into each node, so that a node has up to 32 children and is measured like a leaf: by one
vector, from one panel.
"""

from nearwise.search.engines.tree.engine import Tree

__all__ = ["Tree"]
