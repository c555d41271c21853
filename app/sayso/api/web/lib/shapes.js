// Telling apart what the API sends.

export const isRecord = (value) => value !== null && typeof value === "object" && !Array.isArray(value);

/** An argument that depends on a result to come. */
export const isUnknown = (value) => isRecord(value) && Object.keys(value).join() === "$unknown";

/** `s3[1][0]` is a turn of the loops around step `s3`. */
export const baseStep = (id) => id?.split("[")[0];

/** A call that the plan makes, and not its contract. */
export const isPlansCall = ({ purpose }) => purpose === "step" || purpose === "undo";

/** A loop of writes, or an undo, that stopped before its last one. */
export function isPartlyDone(step, { effects, not_tried: left }) {
  if (!left || step.status !== "done" || step.effect !== "write") return false;
  const isOurs = (write) => baseStep(write.step) === step.id || !step.tool.includes(".");
  return left.writes.some(isOurs) || (left.more && effects.some((write) => write.step.startsWith(`${step.id}[`)));
}
