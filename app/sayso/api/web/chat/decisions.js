// Who has decided what on a run, and how far a wait for several people has got.

import { time } from "../lib/components.js";
import { h } from "../lib/dom.js";
import { DECISIONS } from "../lib/labels.js";

/** A wait for several people keeps its digest, so its card is drawn again for each yes. */
export const waitKey = ({ waiting }) => waiting && `${waiting.digest}/${waiting.given}`;

export const permissionNames = ({ by, or_by }) => [by, ...or_by].map((each, index) => [index > 0 && " or ", h("code", null, each)]);

export const decisionList = (decisions) =>
  h("ul", { class: "bare small" },
    decisions.map(({ by, action, at, note }) =>
      h("li", null, h("strong", null, by), ` ${DECISIONS[action]} `, time(at), note && `: “${note}”`)));

export function approvalProgress({ waiting: { needed, given, approved_by, steps }, decisions }) {
  const yeses = decisions.filter((each) => approved_by.includes(each.by) && each.steps.includes(steps[0].id));
  return needed > 1 && h("div", null,
    h("p", null, h("strong", null, `${given} of ${needed} approvals`)),
    yeses.length > 0 && decisionList(yeses));
}
