// MathJax does not break lines, so an equation that is wider than the page is scaled down to fit.
const MIN_EQUATION_SCALE = 0.6; // an equation that needs less scrolls, and should be split

function fitEquations() {
  for (const equation of document.querySelectorAll("div.math:has(mjx-math)")) {
    equation.style.fontSize = "";
    const scale = (equation.clientWidth - 4) / equation.querySelector("mjx-math").offsetWidth;
    const overflows = [equation, equation.querySelector("mjx-container")].some(
      (box) => box.scrollWidth > box.clientWidth + 1,
    );
    if (overflows) equation.style.fontSize = `${Math.max(scale, MIN_EQUATION_SCALE)}em`;
  }
}

addEventListener("load", () => window.MathJax?.startup?.promise.then(fitEquations));
addEventListener("resize", fitEquations);
