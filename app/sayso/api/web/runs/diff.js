// Compares two lists, or two JSON values. Nothing here touches the page.

import { isRecord } from "../lib/run_data.js";

const MAX_COMPARISONS = 4_000_000;

/** Returns `[i, j]` for each item that both lists keep, and `[i, null]` or `[null, j]` for the others. */
export function align(left, right) {
  let start = 0;
  let [n, m] = [left.length, right.length];
  while (start < n && start < m && left[start] === right[start]) start++;
  while (n > start && m > start && left[n - 1] === right[m - 1]) n--, m--;

  // Finds the longest common subsequence of the rest. Beyond the limit, all of it counts as replaced.
  const affordable = (n - start) * (m - start) <= MAX_COMPARISONS;
  const width = m - start + 1;
  const table = new Uint16Array(affordable ? (n - start + 1) * width : 0);
  const cell = (i, j) => (i - start) * width + j - start;
  const kept = (i, j) => table[cell(i, j)] ?? 0;
  for (let i = n - 1; affordable && i >= start; i--) {
    for (let j = m - 1; j >= start; j--) {
      table[cell(i, j)] = left[i] === right[j] ? kept(i + 1, j + 1) + 1 : Math.max(kept(i + 1, j), kept(i, j + 1));
    }
  }
  const pairs = Array.from({ length: start }, (_, i) => [i, i]);
  let [i, j] = [start, start];
  while (i < n || j < m) {
    if (i < n && j < m && left[i] === right[j]) pairs.push([i++, j++]);
    else if (j === m || (i < n && kept(i + 1, j) >= kept(i, j + 1))) pairs.push([i++, null]);
    else pairs.push([null, j++]);
  }
  while (i < left.length) pairs.push([i++, j++]);
  return pairs;
}

/** Returns a key function for the items. It uses a field that is unique in both lists, preferring ids. */
function identity(...lists) {
  const items = lists.flat();
  const names = items.length > 0 && items.every(isRecord) ? Object.keys(items[0]) : [];
  const isUnique = (name) => lists.every((list) => new Set(list.map((item) => item[name])).size === list.length);
  const ids = [...names.filter((name) => name === "id"), ...names.filter((name) => /(_id|Id)$/.test(name))];
  const name = [...ids, ...names.filter((each) => typeof items[0][each] === "string")].find(isUnique);
  return (item) => JSON.stringify(name === undefined ? item : item[name]);
}

/** Returns each difference as `{path, before, after}`, where an absent value is undefined. */
export function differences(before, after, path = "") {
  if (isRecord(before) && isRecord(after)) {
    const own = (record, name) => (Object.hasOwn(record, name) ? record[name] : undefined);
    return Object.keys({ ...before, ...after }).flatMap((name) =>
      differences(own(before, name), own(after, name), path ? `${path}.${name}` : name));
  }
  if (Array.isArray(before) && Array.isArray(after)) {
    const key = identity(before, after);
    return align(before.map(key), after.map(key)).flatMap(([i, j]) => differences(before[i], after[j], `${path}[${j ?? i}]`));
  }
  return before === after ? [] : [{ path, before, after }];
}
