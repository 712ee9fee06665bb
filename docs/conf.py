"""Sphinx's settings. The source folder is the repository, so that links work there too."""

import bertgp_jax

project, release, root_doc = "bertgp_jax", bertgp_jax.__version__, "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/*.rst", "examples/*.ipynb"]
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinxcontrib.mermaid"]
html_theme, html_show_copyright = "furo", False
myst_heading_anchors, myst_fence_as_directive = 3, ["mermaid"]
nb_execution_mode, nb_execution_timeout, nb_execution_raise_on_error = "force", 300, True
autodoc_member_order, napoleon_use_ivar, default_role = "bysource", True, "literal"
