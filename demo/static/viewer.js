// The viewer of the Denoise tab: it tells the server its size and place, which viewer.py draws.

function watchViewer(screen, viewer) {
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

  function measure() {
    const [ratio, { clientWidth: width, clientHeight: height }] = [devicePixelRatio, viewer];
    const size = { width, height, ratio };
    const changed = Object.entries(size).some(([name, value]) => value !== screen.inputs[name]);
    if (width && changed) screen.set(size); // a hidden tab has no width
  }
  new ResizeObserver(measure).observe(viewer);
  addEventListener("resize", measure);

  // Slide what is on screen, as far as the picture reaches. Returns its new middle.
  function slide(right, down) {
    const middle = {};
    const moved = (start, length, room, step) =>
      length > room ? clamp(parseFloat(start) + step, room - length, 0) : parseFloat(start);
    for (const { style, offsetWidth, offsetHeight } of viewer.querySelectorAll(".plane")) {
      const left = moved(style.left, offsetWidth, viewer.clientWidth, right);
      const top = moved(style.top, offsetHeight, viewer.clientHeight, down);
      Object.assign(style, { left: `${left}px`, top: `${top}px` });
      middle.x = (viewer.clientWidth / 2 - left) / offsetWidth;
      middle.y = (viewer.clientHeight / 2 - top) / offsetHeight;
    }
    return middle;
  }

  function settle(middle) {
    screen.shown.delete("view"); // it has moved, so it is no longer what the server sent
    screen.set(middle);
  }

  let drag = null;
  viewer.addEventListener("pointerdown", (event) => {
    if (event.target.closest("input, .overview") || event.button) return;
    event.preventDefault();
    viewer.focus({ preventScroll: true });
    viewer.setPointerCapture(event.pointerId);
    drag = { from: event };
  });
  viewer.addEventListener("pointermove", (event) => {
    if (!drag) return;
    const { clientX, clientY } = drag.from;
    drag = { from: event, middle: slide(event.clientX - clientX, event.clientY - clientY) };
  });
  viewer.addEventListener("lostpointercapture", () => {
    if (drag?.middle) settle(drag.middle);
    drag = null;
  });
  viewer.addEventListener("keydown", (event) => {
    const steps = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
    if (event.target !== viewer || !(event.key in steps)) return;
    event.preventDefault();
    settle(slide(...steps[event.key].map((step) => (step * viewer.clientHeight) / 3)));
  });
  viewer.querySelector("input").addEventListener("input", ({ target }) => {
    viewer.style.setProperty("--split", `${target.value}%`);
  });
}
