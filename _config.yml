title: Neural-kernelized conditional density estimation
author: The nkc contributors
copyright: "2026"
execute:
  execute_notebooks: "off"
bibtex_bibfiles: [book/references.bib]
parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]
sphinx:
  recursive_update: true
  extra_extensions: [sphinx_proof, sphinx_exercise, sphinx.ext.autodoc, sphinx.ext.napoleon]
  config:
    include_patterns: ["book/*.md", "notebooks/*.ipynb"]
    html_static_path: [book/_static]
    html_css_files: [nkc.css]
    mathjax_path: mathjax/tex-svg-full.js
    html_theme_options:
      navbar_persistent: []
    bibtex_reference_style: author_year
    autodoc_typehints: none
    autodoc_preserve_defaults: true
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    autodoc_member_order: bysource
    napoleon_use_ivar: true
    strip_signature_backslash: true  # keeps the underscore that ends a fitted attribute
    nitpick_ignore_regex: [["py:.*", '(numpy\..*|float|int)']]
