// A figure links to its image file, which a browser shrinks to fit the window again. So a click
// opens the image in a full-window dialog instead, where book.css sets its size.

function openFigureViewer(image) {
  const dialog = document.createElement("dialog");
  dialog.className = "figure-viewer";
  dialog.ariaLabel = "Enlarged figure";
  dialog.append(
    Object.assign(document.createElement("button"), { textContent: "Close" }),
    Object.assign(new Image(), { src: image.src, alt: image.alt }),
  );
  dialog.addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  // Sphinx's search highlighting cancels Escape at the document, which would keep the dialog open.
  dialog.addEventListener("keydown", (event) => event.stopPropagation());
  document.body.append(dialog);
  dialog.showModal();
}

document.addEventListener("click", (event) => {
  const figure = event.target.closest("figure.plot a")?.closest("figure");
  const hasModifier = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (!figure || hasModifier) return;
  event.preventDefault();
  openFigureViewer(figure.querySelector("img"));
});
