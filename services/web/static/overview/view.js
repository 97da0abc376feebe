// The overview: coverage, the tags' distribution, the model, and jobs.

/** @import { Evaluation, Model, Summary } from "../types" */

import { access, callRpc, createRequestId } from "../api.js";
import { Bar, Card, ErrorNotice, Heading, renderResource, Statistic } from "../ui/components.js";
import { formatAge, formatCount, formatNumber, formatPercent } from "../ui/format.js";
import { html } from "../ui/html.js";
import { buildUrl } from "../ui/navigation.js";
import { useAction, useResource } from "../ui/resource.js";
import { AddSongsButton, startedJobCount, UploadStatus } from "./adding.js";
import { FirstSteps } from "./first_steps.js";
import { JobCard, useJobs } from "./jobs.js";

const JOB_BUTTONS = /** @type {const} */ ([
  { kind: "train", method: "train", label: "Train" },
  { kind: "evaluate", method: "evaluate", label: "Measure quality" },
  { kind: "groups", method: "build_groups", label: "Build groups" },
]);

export function OverviewView() {
  const canWrite = access.value.can_write;
  const jobs = useJobs(canWrite);
  const endedJobIds = jobs.data?.filter(({ state }) => state !== "running").map(({ id }) => id);
  const overview = useResource(async () => {
    const [summary, { models }] = await Promise.all([
      callRpc("get_summary"),
      callRpc("list_models"),
    ]);
    return { summary, model: models.find((model) => model.current) };
  }, [String(endedJobIds ?? "")]);
  const submission = useAction();

  const buttons = JOB_BUTTONS.map(({ kind, method, label }) => {
    const startJob = async () => {
      const options = kind === "groups" ? { last: true } : { preset: overview.data?.model?.preset };
      await callRpc(method, { ...options, request_id: createRequestId() });
      startedJobCount.value++;
    };
    const isRunning = jobs.data?.some((job) => job.kind === kind && job.state === "running");
    return html`
      <button class=${kind === "train" ? "primary" : null}
        disabled=${isRunning || submission.isRunning}
        onClick=${() => submission.run(startJob)}>${label}</button>`;
  });
  const actions = html`<div class="toolbar"><${AddSongsButton} />${buttons.toReversed()}</div>`;
  const jobCard = canWrite && html`<${JobCard} jobs=${jobs} />`;
  /** @param {{summary: Summary, model?: Model}} data */
  const renderOverview = ({ summary, model }) => {
    if (!summary.song_count) return html`<${FirstSteps} />${Boolean(jobs.data?.length) && jobCard}`;
    return html`
      <${Totals} summary=${summary} model=${model} />
      <div class="cards panels">
        <${CoverageCard} summary=${summary} />
        <${ModelCard} summary=${summary} model=${model} />
        ${jobCard}
      </div>
      <${TagDistribution} summary=${summary} />`;
  };
  return html`
    <${Heading} title="Overview">
      ${canWrite && Boolean(overview.data?.summary.song_count) && actions}
    <//>
    <${UploadStatus} />
    ${submission.error && html`<${ErrorNotice} error=${submission.error} />`}
    ${renderResource(overview, renderOverview)}`;
}

/** @param {{summary: Summary, model?: Model}} props */
function Totals({ summary, model }) {
  const { song_count: songCount, tagged_song_count: taggedCount } = summary;
  return html`
    <dl class="statistics tiles">
      <${Statistic} label="Songs" value=${formatNumber(songCount)} />
      <${Statistic} label="Tagged" value=${formatPercent(taggedCount / songCount)}
        description=${formatCount(taggedCount, "song")} />
      <${Statistic} label="Different tags" value=${formatNumber(summary.tag_count)} />
      <${Statistic} label="Trained" value=${model ? formatAge(model.created) : "never"} />
    </dl>`;
}

/** @param {{summary: Summary}} props */
function CoverageCard({ summary }) {
  const rows = summary.attributes.map(({ name, song_count: count }) => {
    const fraction = count / summary.song_count;
    return html`
      <li>
        <a href=${buildUrl("review", { attribute: name })} title="Review its suggestions">${name}</a>
        <span class="value">${formatCount(count, "song")} · ${formatPercent(fraction)}</span>
        <${Bar} fraction=${fraction} />
      </li>`;
  });
  return html`<${Card} title="Coverage"><ul class="scores catalogue">${rows}</ul><//>`;
}

/** @param {{summary: Summary, model?: Model}} props */
function ModelCard({ summary: { changed_song_count: changedCount, evaluation }, model }) {
  const description = model
    ? `It knows ${formatCount(model.tags, "tag")} from ${formatCount(model.songs, "song")}, with ` +
      `the preset “${model.preset}”. ${formatCount(changedCount, "song")} changed since.`
    : "There is no model yet, so tags come from the pretrained encoder. Train one to learn yours.";
  return html`
    <${Card} title="Model">
      <p>${description}</p>
      ${
        evaluation
          ? html`<${Quality} evaluation=${evaluation} />`
          : html`<p class="muted">Its quality has not been measured.</p>`
      }
    <//>`;
}

/** @param {{evaluation: Evaluation}} props */
function Quality({ evaluation }) {
  const rows = evaluation.attributes.map(
    (attribute) => html`
      <tr>
        <th scope="row">${attribute.name}</th>
        <td><b>${formatPercent(attribute.first_right)}</b></td>
        <td>${formatPercent(attribute.constant_first_right)}</td>
        <td>${attribute.auc?.toFixed(2) ?? "–"}</td>
      </tr>`,
  );
  const headings = ["Attribute", "First tag right", "Baseline", "AUC"];
  const note =
    `Measured ${formatAge(evaluation.created)} with “${evaluation.preset}”, on ` +
    `${formatCount(evaluation.song_count, "song")} whose artists were held out. ` +
    "The baseline always suggests the commonest tag.";
  return html`
    <table class="quality" aria-label="Quality">
      <thead><tr>${headings.map((heading) => html`<th scope="col">${heading}</th>`)}</tr></thead>
      <tbody>${rows}</tbody>
    </table>
    <p class="muted">${note}</p>`;
}

/** @param {{summary: Summary}} props */
function TagDistribution({ summary }) {
  const cards = summary.attributes
    .filter(({ tags }) => tags.length)
    .map(({ name, tags, tag_count: tagCount }) => {
      const rows = tags.map(
        (tag) => html`
          <li>
            <a href=${buildUrl("library", { tag: tag.name })}>${tag.name}</a>
            <${Bar} fraction=${tag.song_count / tags[0].song_count} />
            <span class="value">${formatNumber(tag.song_count)}</span>
          </li>`,
      );
      const count = html`<span class="value">${formatCount(tagCount, "tag")}</span>`;
      return html`<${Card} title=${name} action=${count}><ul class="histogram">${rows}</ul><//>`;
    });
  return html`
    <h2 class="divider">The commonest tags</h2>
    ${
      cards.length
        ? html`<div class="cards panels">${cards}</div>`
        : html`<p class="notice">
            No song has a tag yet. <a href=${buildUrl("review")}>Review the suggestions</a> to start.
          </p>`
    }`;
}
