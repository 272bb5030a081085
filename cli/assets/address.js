// Keeps the selection and the filters in the address. It holds names and fingerprints, which the next report has too.

/** @typedef {{item?: Finding | Place, isStale: boolean, vhost: string, search: string}} View */

/** @param {Finding | Place | undefined} item @returns {Record<string, string>} */
function identityOf(item) {
  if (!item) return {};
  if ("rule" in item) return { finding: item.fingerprint };
  return { [item.kind]: item.name, in: item.vhost, ...(item.cluster ? { cluster: item.cluster } : {}), ...(item.host ? { host: item.host } : {}) };
}

/** @param {Finding | Place | undefined} item @param {string} vhost @param {string} search */
function addressOf(item, vhost, search) {
  const fields = new URLSearchParams(identityOf(item));
  if (vhost) fields.set("vhost", vhost);
  if (search) fields.set("search", search);
  return `#${fields.toString() || "summary"}`;
}

/** What the address asks for. It is stale if it names something that this report lacks. @returns {View} */
function viewInAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const item = [...findings, ...hiddenFindings].find((finding) => finding.fingerprint === fields.get("finding"))
    ?? placeNamed("queue", fields.get("queue"), fields.get("in"), fields.get("cluster") ?? "", fields.get("host") ?? "")
    ?? placeNamed("exchange", fields.get("exchange"), fields.get("in"), fields.get("cluster") ?? "", fields.get("host") ?? "");
  const vhost = vhosts.find((name) => name === fields.get("vhost")) ?? "";
  const namesAnItem = [...fields.keys()].some((key) => !["summary", "vhost", "search"].includes(key));
  const isStale = (namesAnItem && !item) || (fields.has("vhost") && !vhost);
  return { item, isStale, vhost, search: fields.get("search") ?? "" };
}
