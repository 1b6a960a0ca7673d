/** The page's addresses. */

export const DESIGNS = "/workflows";
export const RUNS = "/workflows/runs";
export const SCHEDULES = "/workflows/schedules";

export const editorOf = (name: string) => `/workflows/edit/${name}`;
export const runOf = (id: string) => `${RUNS}/${id}`;
export const runsOf = (name: string) => (name ? `${RUNS}?workflow=${name}` : RUNS);
