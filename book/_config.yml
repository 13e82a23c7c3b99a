title: Individual fairness under uncertainty, reproduced
author: the fairrepro contributors
copyright: "2027"
only_build_toc_files: true
execute:
  execute_notebooks: "off" # papermill has run them
bibtex_bibfiles: [references.bib]
parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath, linkify]
launch_buttons:
  binderhub_url: ""
html:
  home_page_in_navbar: true
  use_multitoc_numbering: false
  extra_footer: >-
    A reproduction of <a href="https://arxiv.org/abs/2302.08015">Individual Fairness under
    Uncertainty</a>.
sphinx:
  recursive_update: true
  local_extensions: {anchors: _ext}
  config:
    extensions: # in full, to leave out sphinx_thebe, whose script fails on every page
      - anchors
      - jupyter_book
      - myst_nb
      - sphinx-mathjax-offline
      - sphinx.ext.autodoc
      - sphinx.ext.intersphinx # for sphinx_codeautolink; with no mapping, it stays offline
      - sphinx.ext.napoleon
      - sphinx.ext.viewcode
      - sphinx_book_theme
      - sphinx_codeautolink
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinx_togglebutton
      - sphinxcontrib.bibtex
    language: en_GB
    bibtex_reference_style: author_year
    bibtex_default_style: plain
    myst_heading_anchors: 3
    myst_linkify_fuzzy_links: false
    nb_render_markdown_format: myst
    nb_code_prompt_show: Code
    nb_code_prompt_hide: Hide
    html_copy_source: false
    html_show_copyright: false
    html_context: {default_mode: auto}
    html_extra_path: [_extra] # each chapter's notebook, tables and figures
    html_theme_options:
      navbar_persistent: [] # or there are two search bars
      repository_provider: github # tools/pages.py adds the URL, if it is known
      use_download_button: false # it would offer the page's source, which has outputs
      use_fullscreen_button: false
    codeautolink_concat_default: true # a page's cells share their imports
    autodoc_typehints: none
    autodoc_member_order: bysource
    napoleon_use_param: false
    napoleon_use_rtype: false
    napoleon_custom_sections: [[Attributes, params_style]]
    toc_object_entries_show_parents: hide
