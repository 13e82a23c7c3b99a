// On a narrow screen the theme shows each sidebar in a modal dialog, and leaves it open after a
// link within the same page is followed.

document.addEventListener("click", (event) => {
  event.target.closest("a[href]")?.closest("dialog[id$='-sidebar-modal']")?.close();
});
