"use strict";

for (const section of document.querySelectorAll(".flames")) {
  const search = section.querySelector("input[type=search]");
  const unfold = section.querySelector("input[type=checkbox]");
  const status = section.querySelector("output");
  const shown = () => section.querySelector(".flame:not([hidden])");
  const span = (box) => [Number(box.dataset.left), Number(box.dataset.width)];

  const zoom = (target) => {
    const [start, size] = span(target);
    for (const box of target.parentNode.children) {
      const [left, width] = span(box);
      const from = Math.max(0, (left - start) / size);
      const to = Math.min(1, (left + width - start) / size);
      box.hidden = to - from < 0.002;
      box.style.left = `${100 * from}%`;
      box.style.width = `${100 * (to - from)}%`;
    }
    status.textContent = target.title;
  };

  const find = () => {
    const query = search.value.trim().toLowerCase();
    const matches = [];
    for (const box of shown().children) {
      const found = query !== "" && `${box.title} ${box.dataset.words}`.toLowerCase().includes(query);
      box.classList.toggle("match", found);
      box.classList.toggle("faded", query !== "" && !found);
      if (found) matches.push(span(box));
    }
    // A match beneath another one must not count twice.
    let [share, end] = [0, 0];
    for (const [left, width] of matches.sort((a, b) => a[0] - b[0])) {
      share += Math.max(0, left + width - Math.max(end, left));
      end = Math.max(end, left + width);
    }
    status.textContent = query && `${Math.round(Math.round(1000 * share) / 10)}% of the time matches.`;
  };

  section.querySelector(".controls").hidden = false;
  section.addEventListener("click", (event) => event.target.dataset.left && zoom(event.target));
  search.addEventListener("input", find);
  unfold.addEventListener("change", () => {
    for (const graph of section.querySelectorAll(".flame")) {
      graph.hidden = graph.classList.contains("folded") === unfold.checked;
    }
    find();
  });
}
