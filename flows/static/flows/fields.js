// The keys and tables of every form that is made from fields: the server's, and the canvas's run form. Forms are added
// to a page after it has loaded, so each listener is on the window.
(() => {
  const CONTROL = "textarea, select";
  const cellsOf = (row) => [...row.querySelectorAll(CONTROL)];
  const headsOf = (table) => [...table.querySelectorAll("th[data-column]")];
  const same = (a, b) => a.trim().toLowerCase() === b.trim().toLowerCase();
  // The server's tables name their rows in `data-rows`, and are changed here. The canvas changes its own.
  const serverTable = (element) => element.closest?.(".field-table[data-rows]");

  // Enter in a box that holds one line sends its form, or in a table goes down a row. Shift+Enter adds a line, as Enter
  // does once there are several. A phone has no Shift+Enter, so there Enter always adds one.
  addEventListener("keydown", (event) => {
    const box = event.target;
    if (event.key !== "Enter" || event.isComposing || event.defaultPrevented || event.shiftKey) return;
    if (!box.matches?.(":is(.field, .q-field) :is(textarea, select, input)")) return;
    const sends = event.ctrlKey || event.metaKey;
    const isLine = box.matches("[data-line]") && !box.value.includes("\n") && !matchMedia("(pointer: coarse)").matches;
    if (sends ? !box.form : !isLine) return;
    event.preventDefault();
    if (event.repeat) return;
    const row = box.closest(".field-table tr");
    if (sends || !row) return box.form?.requestSubmit();
    if (row.nextElementSibling) cellsOf(row.nextElementSibling)[cellsOf(row).indexOf(box)].focus();
    else row.closest(".field-table").querySelector("[data-add-row]").click();
  });

  function addRow(table) {
    const body = table.querySelector("tbody");
    const row = body.lastElementChild.cloneNode(true);
    for (const cell of cellsOf(row)) {
      clearProblem(cell);
      cell.value = "";
    }
    return body.appendChild(row);
  }

  function clearProblem(cell) {
    cell.removeAttribute("aria-invalid");
    cell.removeAttribute("aria-describedby");
    cell.parentElement.querySelector(".errorlist")?.remove();
  }

  function renumber(table) {
    const heads = headsOf(table);
    table.querySelectorAll("tbody tr").forEach((row, index) => {
      cellsOf(row).forEach((cell, column) => (cell.ariaLabel = `${heads[column].dataset.label}, row ${index + 1}`));
      row.querySelector("[data-remove-row]").ariaLabel = `Remove row ${index + 1}`;
    });
    table.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function hasRoomFor(table, count) {
    const limit = Number(table.dataset.maxRows);
    const status = table.querySelector("[role=status]");
    if (count > limit) status.textContent = `Nothing was added: a table holds at most ${limit.toLocaleString("en")} rows.`;
    return count <= limit;
  }

  addEventListener("click", (event) => {
    const button = event.target.closest?.("[data-add-row], [data-remove-row]");
    const table = button && serverTable(button);
    if (!table) return;
    event.preventDefault();
    const count = table.querySelector("tbody").rows.length;
    if (button.matches("[data-add-row]")) {
      if (hasRoomFor(table, count + 1)) cellsOf(addRow(table))[0].focus();
    } else if (event.detail < 2) {
      // The second click of a double click would remove the row that has moved under the pointer.
      const row = button.closest("tr");
      const neighbour = row.nextElementSibling ?? row.previousElementSibling ?? addRow(table);
      row.remove();
      neighbour.querySelector("[data-remove-row]").focus();
    }
    renumber(table);
  });

  addEventListener("input", ({ target }) => {
    if (serverTable(target) && target.matches(CONTROL)) clearProblem(target);
  });

  /** Splits what a spreadsheet copies. A cell that holds a tab or a line break comes in quotes. */
  function parseRows(text) {
    const rows = [[]];
    const cell = /(?:"((?:[^"]|"")*)"(?=[\t\n])|([^\t\n]*))([\t\n])/gy;
    for (const [whole, quoted, plain, end] of text.replace(/\r\n?/g, "\n").replace(/\n?$/, "\n").matchAll(cell)) {
      rows.at(-1).push(plain ?? (/[\t\n"]/.test(quoted) ? quoted.replaceAll('""', '"') : whole.slice(0, -1)));
      if (end === "\n") rows.push([]);
    }
    return rows.slice(0, -1);
  }

  /** Returns pasted rows as objects of texts by column. A first row of headings says which column is which. */
  function placeRows(rows, heads, cells, start) {
    const named = rows[0].map((text) =>
      heads.findIndex(({ dataset }) => same(text, dataset.column) || same(text, dataset.label)),
    );
    const hasHeadings = rows.length > 1 && named.filter((at) => at >= 0).length >= Math.min(2, named.length);
    const columnOf = (index) => (hasHeadings ? named[index] : start + index);
    const spelled = (text, at) =>
      [...(cells[at].options ?? [])].find((each) => each.value && (same(text, each.value) || same(text, each.text)))
        ?.value ?? text;
    const placed = rows.slice(hasHeadings ? 1 : 0).map((row) => {
      const inside = row.map((text, index) => [text, columnOf(index)]).filter(([, at]) => heads[at]);
      return Object.fromEntries(inside.map(([text, at]) => [heads[at].dataset.column, spelled(text, at)]));
    });
    return { placed, leftOut: rows[0].filter((_, index) => !heads[columnOf(index)]).length };
  }

  function fill(table, first, placed) {
    const [heads, rows] = [headsOf(table), [...table.querySelectorAll("tbody tr")]];
    placed.forEach((texts, index) => {
      cellsOf(rows[first + index] ?? addRow(table)).forEach((cell, column) => {
        if (!Object.hasOwn(texts, heads[column].dataset.column)) return;
        const text = texts[heads[column].dataset.column];
        cell.value = text;
        // A value that is not an option is kept, so that the server can say so at its cell.
        if (cell.options && cell.value !== text) cell.add(new Option(text, text, false, true));
        clearProblem(cell);
      });
    });
    renumber(table);
  }

  addEventListener("paste", (event) => {
    // A browser sends a paste in a menu to the body.
    const cell = document.activeElement;
    const row = cell?.matches(CONTROL) && cell.closest(".field-table tbody tr");
    if (!row) return;
    const text = event.clipboardData.getData("text/plain");
    const isProse = cell.matches("textarea:not([data-line])") && !text.includes("\t");
    if (isProse || !/[\t\n]/.test(text)) return;
    event.preventDefault();
    const [table, cells, first] = [row.closest(".field-table"), cellsOf(row), row.sectionRowIndex];
    const { placed, leftOut } = placeRows(parseRows(text), headsOf(table), cells, cells.indexOf(cell));
    if (!hasRoomFor(table, first + placed.length)) return;
    if (serverTable(table)) fill(table, first, placed);
    else table.dispatchEvent(new CustomEvent("qadra:rows", { detail: { first, rows: placed } }));
    const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
    const rest = leftOut ? `, without ${count(leftOut, "column")} that the table lacks` : "";
    table.querySelector("[role=status]").textContent = `Pasted ${count(placed.length, "row")}${rest}.`;
  });

  // The server takes a limited number of values in one request, so each table is sent as one.
  addEventListener(
    "formdata",
    ({ target, formData }) => {
      for (const table of target.querySelectorAll(".field-table[data-rows]")) {
        const names = headsOf(table).map((head) => head.dataset.column);
        const texts = (row) => Object.fromEntries(cellsOf(row).map((cell, column) => [names[column], cell.value]));
        for (const name of names) formData.delete(`${table.dataset.rows}.${name}`);
        formData.set(table.dataset.rows, JSON.stringify([...table.querySelectorAll("tbody tr")].map(texts)));
      }
    },
    true,
  );
})();
