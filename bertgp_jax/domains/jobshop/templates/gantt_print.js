// The chart on paper: the whole plan, cut into as many spans of time as give its bars room for a name.
const WIDTH = 700, LETTER = 3.9, SHEET = 900;
const longest = (names) => names.reduce((most, name) => Math.max(most, LETTER * name.length), 0);
const LEFT = Math.min(Math.max(longest(paper?.machines ?? []) + 10, 70), 180);

// The attributes that squeeze a text into this room, if it needs that.
const within = (room, text) => (LETTER * text.length > room ? { textLength: room, lengthAdjust: "spacingAndGlyphs" } : {});

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return Object.assign(made, { textContent: text });
}

function strip(start, length, some, height) {
  const svg = shape("svg", { viewBox: `0 0 ${WIDTH} ${16 + height * some.length}`, "font-size": 7 });
  const at = (time) => LEFT + (Math.min(Math.max(time - start, 0), length) / length) * (WIDTH - LEFT);
  const box = (a, b, y, tall, fill) => {
    if (b < start || a > start + length) return;
    svg.append(shape("rect", { x: at(a), y, width: Math.max(at(b) - at(a), 0.5), height: tall, fill, stroke: "#fff", "stroke-width": 0.4 }));
  };
  svg.append(shape("text", { y: 10 }, corner));
  for (const [time, text, side] of labels(start, length, 1.5 * (WIDTH - LEFT))) {
    svg.append(shape("text", { x: at(time), y: 10, "text-anchor": side === "center" ? "middle" : side }, text));
    svg.append(shape("line", { x1: at(time), x2: at(time), y1: 12, y2: "100%", stroke: "#d5dbe1", "stroke-width": 0.5 }));
  }
  some.forEach((machine, i) => {
    const top = 16 + height * i, middle = top + height / 2, names = [];
    svg.append(shape("text", { y: middle + 2, ...within(LEFT - 4, paper.machines[machine]) }, paper.machines[machine]));
    for (const [a, b, job, , changeover] of rows[machine].filter(([a, b]) => b >= start && a <= start + length)) {
      const name = jobs[job].name, size = at(b) - at(a), centre = at(a) + size / 2;
      box(a, b, top, height - 1, colours[job % colours.length]);
      if (changeover) box(a, setUpBy(machine, a, changeover), top, height - 1, "#0005");
      if (jobs[job].late) box(a, b, top + height - 3, 2, late);
      const fits = (text) => size > LETTER * text.length + 2, text = fits(name) ? name : paper.jobs[job], upright = fits(text);
      const place = `translate(${centre} ${middle - 1})${upright ? "" : " rotate(-90)"}`;
      if (size >= 5) names.push(shape("text", { transform: place, y: 2.5, "text-anchor": "middle", ...(upright ? {} : within(height - 2, text)) }, text));
    }
    for (const [a, b] of closures[machine]) box(a, b, top, height - 1, "url(#gantt-closed)");
    svg.append(...names);
  });
  return svg;
}

function forPaper() {
  if (!paper) return byId("print").append(element("p", "This plan is too large for a printed chart."));
  const lengths = rows.flatMap((row) => row.map(([a, b]) => b - a)).filter(Boolean).sort((a, b) => a - b);
  const short = lengths[Math.floor(lengths.length / 50)] ?? whole;
  const count = Math.min(Math.ceil((whole / short) * (6 / (WIDTH - LEFT))), paper.strips);
  const height = Math.min(Math.max(longest(paper.jobs) + 6, 14), 60);
  const pattern = shape("pattern", { id: "gantt-closed", width: 4, height: 4, patternUnits: "userSpaceOnUse" });
  pattern.append(shape("rect", { width: 4, height: 4, fill: "#eef1f4" }), shape("path", { d: "M0 4L4 0", stroke: "#8a96a3", "stroke-width": 0.5 }));
  const each = Math.floor(SHEET / height);
  for (let k = 0; k < count; k++) {
    for (let m = 0; m < machines.length; m += each) {
      byId("print").append(strip(first + (k * whole) / count, whole / count, [...machines.keys()].slice(m, m + each), height));
    }
  }
  byId("print").firstChild.prepend(pattern);
}
forPaper();
