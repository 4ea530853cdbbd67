// Appended to a flame graph, this uses the page as a person would, and prints what it sees.
const seen = [];
const note = (name, value) => seen.push(`${name}=${value}`);
const byId = id => document.getElementById(id);
const boxes = () => [...document.querySelectorAll(".frame")];
const boxNamed = name => boxes().find(box => box.textContent === name);
const percentWide = box => box ? Math.round(100 * (box.offsetWidth + 1) / byId("graph").clientWidth) : 0;
const rowAt = depth => boxes().filter(box => box.offsetTop === 20 * depth).map(box => `${box.textContent}:${percentWide(box)}`);
const colourNamed = name => {
	const [red, green, blue] = boxNamed(name)?.style.background.match(/\d+/g).map(Number) ?? [];
	return { [red]: "red", [green]: "green", [blue]: "blue" }[Math.max(red, green, blue)];
};

note("ready_ms", Math.round(performance.now()));
note("names", boxes().map(box => box.textContent).join("|"));
note("domains", rowAt(1));
note("colours", ["hot_a", "vfs_read", "do_iret", "hot_b"].map(colourNamed));
note("warning", byId("warning").textContent);
note("table", [...document.querySelectorAll("tr")].map(row => row.innerText.trim().replace(/\s+/g, " ")).join("|"));
note("injected", document.querySelectorAll("img, b").length);

boxNamed("hot_a")?.dispatchEvent(new MouseEvent("mousemove", { bubbles: true }));
note("tip", byId("tip").innerText.replace(/\s+/g, " "));

boxNamed("work")?.click();
note("zoomed", percentWide(boxNamed("hot_a")));
byId("reset").click();
note("reset", percentWide(boxNamed("hot_a")));

byId("search").value = "^(work|hot_)";
byId("search").dispatchEvent(new Event("input"));
note("search", byId("matched").textContent);

byId("callees").click();
note("callees", rowAt(1));
note("their_callers", rowAt(2));
document.body.replaceChildren(Object.assign(document.createElement("pre"), { textContent: `\n${seen.join("\n")}\n` }));
