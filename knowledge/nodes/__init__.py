"""The node types that read documents, the knowledge base and the web."""

from knowledge.nodes.add import KnowledgeAdd
from knowledge.nodes.claims import ClaimValidation
from knowledge.nodes.external import ReadDocument, Research
from knowledge.nodes.facts import KnowledgeLookup, SpoFilter, SpoWrite

ALL = (ReadDocument, KnowledgeLookup, KnowledgeAdd, SpoFilter, SpoWrite, ClaimValidation, Research)
