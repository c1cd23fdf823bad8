// The page is complete without this script, so its control appears only once the script runs.
const filter = document.getElementById("filter");
if (filter) {
  const timeline = document.getElementById("timeline");
  filter.hidden = false;
  filter.addEventListener("input", () => {
    const wanted = filter.value.trim().toLowerCase();
    const matches = (name) => name.textContent.toLowerCase().includes(wanted);
    timeline.classList.toggle("filtered", wanted !== "");
    for (const zone of timeline.querySelectorAll(".zone")) {
      const wholeZone = matches(zone.querySelector("h3 bdi"));
      for (const row of zone.querySelectorAll(".row")) {
        row.hidden = !wholeZone && !matches(row.querySelector(".name"));
      }
      zone.hidden = !zone.querySelector(".row:not([hidden])");
    }
    document.getElementById("no-match").hidden = !!timeline.querySelector(".zone:not([hidden])");
  });
}
