// The URLs of the pages that other pages link to.

export const chatUrl = (conversationId) => `#/chat/${encodeURIComponent(conversationId)}`;
export const isAgentSession = (conversationId) => conversationId.startsWith("agent_");
export const runUrl = (runId) => `#/runs/${encodeURIComponent(runId)}`;
