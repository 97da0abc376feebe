// The latest jobs, with their progress.

/** @import { Job } from "../types" */

import { useEffect } from "preact/hooks";
import { callRpc } from "../api.js";
import { Card, ErrorNotice, Prose, renderResource } from "../ui/components.js";
import { formatAge, formatNumber } from "../ui/format.js";
import { html } from "../ui/html.js";
import { useAction, useResource } from "../ui/resource.js";
import { startedJobCount } from "./adding.js";

const JOB_COUNT = 6;
const FAILURE_COUNT = 20;
const [BUSY_POLL_MILLISECONDS, IDLE_POLL_MILLISECONDS] = [500, 5000];
/** @type {Record<string, string>} */
const KIND_LABELS = {
  add: "Add songs",
  train: "Train",
  evaluate: "Measure quality",
  groups: "Build groups",
  backup: "Back up",
};

/**
 * Polls the latest jobs. Without `isEnabled`, the list is empty: it needs the admin token.
 * @param {boolean} isEnabled
 */
export function useJobs(isEnabled) {
  const jobs = useResource(
    async () => (isEnabled ? (await callRpc("list_jobs", { page_size: JOB_COUNT })).jobs : []),
    [isEnabled, startedJobCount.value],
  );
  useEffect(() => {
    if (jobs.isLoading || !isEnabled) return;
    const isBusy = jobs.data?.some(({ state }) => state === "running");
    const timer = setTimeout(jobs.reload, isBusy ? BUSY_POLL_MILLISECONDS : IDLE_POLL_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [jobs.isLoading, jobs.data, jobs.error]);
  return jobs;
}

/** @param {{jobs: ReturnType<typeof useJobs>}} props */
export function JobCard({ jobs }) {
  /** @param {Job[]} data */
  const renderJobs = (data) =>
    data.length
      ? html`<ul class="jobs">${data.map((job) => html`<${JobRow} key=${job.id} job=${job} />`)}</ul>`
      : html`<p class="muted">No job has run yet.</p>`;
  return html`<${Card} title="Jobs">${renderResource(jobs, renderJobs)}<//>`;
}

/** @param {{job: Job}} props */
function JobRow({ job }) {
  const cancellation = useAction();
  const [label, total] = [KIND_LABELS[job.kind] ?? job.kind, Number(job.total)];
  const cancelJob = () => cancellation.run(() => callRpc("cancel_job", { id: job.id }));
  const steps = total ? ` ${formatNumber(job.done)} of ${formatNumber(total)}` : "";
  const progress = html`
    <div class="job-progress">
      <progress aria-label=${label} ...${total ? { value: Number(job.done), max: total } : {}} />
      <span class="value">${job.stage || "waiting"}${steps}</span>
      <button class="small" aria-label="Cancel: ${label}" onClick=${cancelJob}>Cancel</button>
    </div>`;
  const isRunning = job.state === "running";
  return html`
    <li>
      <b>${label}</b>
      <span class="muted">${formatAge(job.created)}</span>
      <span class="chip ${job.state}" aria-live="polite">${job.state}</span>
      ${isRunning && progress}
      ${job.error && html`<p class="failure"><${Prose} text=${job.error.message} /></p>`}
      ${cancellation.error && html`<${ErrorNotice} error=${cancellation.error} />`}
      ${job.kind === "add" && !isRunning && html`<${Failures} jobId=${job.id} />`}
    </li>`;
}

/** @param {{jobId: string}} props */
function Failures({ jobId }) {
  const { data, error, reload } = useResource(
    () => callRpc("list_failures", { job_id: jobId, page_size: FAILURE_COUNT }),
    [],
  );
  if (error) return html`<${ErrorNotice} error=${error} retry=${reload} />`;
  if (!data?.failures.length) return null;
  const rows = data.failures.map(
    ({ id, error }) => html`<li><b>${id}</b> <${Prose} text=${error.message} /></li>`,
  );
  return html`
    <details>
      <summary class="failure">
        ${rows.length}${data.next_page_token && " or more"} could not be added
      </summary>
      <ul class="stack compact muted">${rows}</ul>
    </details>`;
}
