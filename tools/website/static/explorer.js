// Shows the frame that an explorer's sliders name. frames.py draws the frames, and writes the elements.
for (const explorer of document.querySelectorAll(".explorer")) {
  const captions = JSON.parse(explorer.dataset.captions);
  const sliders = [...explorer.querySelectorAll("input")];
  const picture = explorer.querySelector("img"), status = explorer.querySelector("[role=status]");
  const frame = () => sliders.map((slider) => slider.value).join("-");
  const show = () => {
    for (const slider of sliders) {
      const value = JSON.parse(slider.dataset.stops)[slider.value];
      slider.parentElement.querySelector("output").textContent = value;
      slider.setAttribute("aria-valuetext", value);
    }
    picture.src = new URL(`${frame()}.png`, picture.src);
  };
  // The words wait for their picture, so that a slow connection never shows them under another.
  picture.addEventListener("load", () => (status.textContent = captions[frame()]));
  picture.addEventListener("error", () => (status.textContent = "That picture could not be loaded."));
  explorer.addEventListener("input", show);
  addEventListener("pageshow", show); // Back restores the sliders, and not the picture
}
