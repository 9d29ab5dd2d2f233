"""Sphinx's settings."""

from pathlib import Path

project = html_title = "rlcourse"
copyright = "The rlcourse authors, under the MIT licence"
author = ""
extensions = ["myst_nb"]

nb_execution_mode = "off"  # the lessons are committed with their outputs
nb_merge_streams = True
nb_code_prompt_show = "Once you have a prediction, see the experiment"
nb_code_prompt_hide = "Hide the experiment"
nb_render_markdown_format = "myst"
myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 4
myst_heading_slug_func = "tools.website.links.slug"
smartquotes = False  # it would turn --flags into dashes
highlight_language = "none"
mathjax_path = "tex-svg-full.js"  # which building.py puts in _static/. As SVG, a formula can shrink to fit
# Its menu would fetch a speech engine from another host.
mathjax3_config = mathjax4_config = {"options": {"enableMenu": False}}

html_theme = "sphinx_book_theme"
html_static_path = ["static"]
html_css_files = ["course.css"]
html_js_files = [(name, {"defer": "defer"}) for name in ("explorer.js", "reading.js")]
html_search_scorer = str(Path(__file__).with_name("scorer.js"))
html_show_search_summary = False  # it would quote the theme's own buttons
html_favicon = "static/icon.svg"
html_copy_source = html_use_index = html_show_copyright = False
html_context = {"default_mode": "auto"}
html_theme_options = {
    "use_download_button": False,
    "use_fullscreen_button": False,
    "navbar_persistent": [],  # the sidebar has the search box already
    "show_toc_level": 2,
    "toc_title": "On this page",
    "footer_content_items": [],
}
