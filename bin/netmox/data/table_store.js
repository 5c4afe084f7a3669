"use strict";
// Decodes a dataset's tables, as reporting/table_store.py wrote them.
{
  const EXPONENT_OFFSET = 340;
  const ROW_INDEX = Symbol("row index");

  function decodeColumn({ kind, offset, length, width, base }, bytes, strings) {
    const codes = new Uint32Array(length);
    for (let plane = 0; plane < width; plane++) {
      for (let row = 0; row < length; row++) codes[row] |= bytes[offset + plane * length + row] << (8 * plane);
    }
    if (kind === "text") return Array.from(codes, (code) => strings[code]);
    const decodeFloat = (code) => (code & 1024 ? -1 : 1) * (code & 1023) * 10 ** ((code >> 11) - EXPONENT_OFFSET);
    return Array.from(codes, (code) => (!code ? undefined : kind === "integer" ? base + code : decodeFloat(code)));
  }

  // A table's rows share a prototype with a getter per column, so a column is decoded only when it is first read.
  function createTable({ rowCount = 0, columns = [], properties = {} }, bytes, strings) {
    const prototype = { ...properties };
    const valueGetters = new Map();
    for (const column of columns) {
      let values;
      const getValues = () => (values ??= decodeColumn(column, bytes, strings));
      valueGetters.set(column.name, getValues);
      Object.defineProperty(prototype, column.name, { get() { return getValues()[this[ROW_INDEX]]; } });
    }
    // Return the rows with `value` in any of the columns `names`, or all rows if there are no `names`.
    const getRows = (value, ...names) => {
      const [keyColumns, rows] = [rowCount ? names.map((name) => valueGetters.get(name)()) : [], []];
      for (let index = 0; index < rowCount; index++) {
        if (!names.length || keyColumns.some((values) => values[index] === value)) rows.push(Object.assign(Object.create(prototype), { [ROW_INDEX]: index }));
      }
      return rows;
    };
    return { ...properties, rowCount, columnNames: [...valueGetters.keys()], getRows };
  }

  async function decodeStore({ content, headerLength }) {
    const text = atob(content);
    const compressed = new Uint8Array(text.length);
    for (let index = 0; index < text.length; index++) compressed[index] = text.charCodeAt(index);
    const stream = new Blob([compressed]).stream().pipeThrough(new DecompressionStream("deflate"));
    const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
    const { tables, strings } = JSON.parse(new TextDecoder().decode(bytes.subarray(0, headerLength)));
    const cache = new Map();
    return (name) => cache.get(name) ?? cache.set(name, createTable(tables[name] ?? {}, bytes.subarray(headerLength), strings)).get(name);
  }

  // Return `dataset`, an entry of `netmox.data.datasets`, with `getTable(name)`. A table that it lacks has no rows.
  netmox.loadDataset = async (dataset) => {
    dataset.getTable = await (dataset.decoding ??= decodeStore(dataset.store));
    dataset.regulatorSet ??= new Set(dataset.regulators);
    return dataset;
  };
}
