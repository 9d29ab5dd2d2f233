"""What a screen reader and a keyboard need, and ipywidgets has no option for."""

import html

import ipywidgets as widgets

STYLE = """
.rlcourse-slider, .rlcourse-explorer .widget-dropdown { padding-right: 20px }
.rlcourse-slider .widget-text input[type="number"] { flex: none; width: 6em; min-width: 0 }
.rlcourse-slider .widget-text { flex: none }
.rlcourse-explorer .rlcourse-unavailable { opacity: var(--jp-widgets-disabled-opacity, 0.6); cursor: default }
"""
# Runs whenever the explorer is put on the page. ipywidgets draws the controls later, and redraws them.
SCRIPT = """
const explorer = this.closest('.rlcourse-explorer');
const set = (node, name, text) => node && node.getAttribute(name) !== text && node.setAttribute(name, text);
const describe = () => {
  for (const slider of explorer.querySelectorAll('.rlcourse-slider')) {
    const box = slider.querySelector('input');
    const handle = slider.querySelector('[role=slider], .ui-slider-handle');  // ipywidgets 8, or 7
    if (!box) continue;
    set(handle, 'role', 'slider');
    set(handle, 'aria-label', slider.querySelector('.widget-text label').textContent);
    set(handle, 'aria-valuetext', box.value);
  }
  for (const button of explorer.querySelectorAll('button'))
    set(button, 'aria-disabled', String(button.classList.contains('rlcourse-unavailable')));
  set(explorer.querySelector('.widget-image'), 'alt', this.dataset.alt);
};
this.observer?.disconnect();
this.observer = new MutationObserver(describe);
this.observer.observe(explorer, {subtree: true, childList: true, attributes: true});
describe();
"""


def describer(alt: str) -> widgets.HTML:
    """An unseen child for an explorer, which names its sliders' handles, and calls its picture `alt`."""
    # A script element would not run here, but the handler of an element that loads does.
    element = f'<style data-alt="{html.escape(alt)}" onload="{html.escape(SCRIPT)}">{STYLE}</style>'
    return widgets.HTML(element, layout={"display": "none"})


def set_available(button: widgets.Button, available: bool) -> None:
    """Dim a button, whose handler must then ignore it. Disabling it would drop the keyboard's focus."""
    (button.remove_class if available else button.add_class)("rlcourse-unavailable")


def copyable(code: str, name: str) -> str:
    """HTML for a line of code that Tab reaches and selects, and where JupyterLab's shortcuts are off."""
    style = "width:100%;box-sizing:border-box;field-sizing:content;resize:none;font-family:monospace;"
    style += "color:inherit;background:none;border:1px solid #8888;padding:.3em"
    return (
        f'<textarea readonly rows="3" aria-label="{html.escape(name)}" onfocus="this.select()" '
        f'data-lm-suppress-shortcuts="true" style="{style}">{html.escape(code)}</textarea>'
    )
