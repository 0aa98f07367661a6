"""The node types that read documents, the knowledge base and the web."""

from knowledge.nodes.checking import ClaimValidation
from knowledge.nodes.facts import KnowledgeLookup, SpoFilter, SpoWrite
from knowledge.nodes.outside import ReadDocument, Research

ALL = (ReadDocument, KnowledgeLookup, SpoFilter, SpoWrite, ClaimValidation, Research)
