import { useTranslation } from "react-i18next";
import { api, got } from "../../api/client";
import { Card } from "../../ui/layout";
import type { Settings } from "./edits";
import { FolderBrowser, useFolder } from "./FolderBrowser";
import { Instructions, useInstructions } from "./Instructions";
import { Refused } from "./Notice";
import { useChange } from "./queries";
import { useUnsaved } from "./unsaved";
import { UptakeLine } from "./Uptake";

export function Workspace({ settings }: { settings: Settings }) {
  const { t } = useTranslation("settings");
  const [{ path = "", chosen = [] }, change] = useUnsaved<{ path?: string; chosen?: string[] }>(
    "workspace",
  );
  const looked = useFolder(path);
  const folder = path.trim() ? looked.data : undefined;
  const instructions = useInstructions(folder);
  const agents = settings.agents.filter((agent) => agent.index !== null);
  const indexes = agents.flatMap(({ name, index }) => (chosen.includes(name) ? (index ?? []) : []));
  const sharing = useChange(() => {
    const body = {
      revision: settings.revision,
      folder: path,
      agents: indexes,
      instructions: instructions.given,
    };
    return got(api.POST("/api/settings/workspace", { body }));
  });
  const mistake = sharing.data?.mistakes[0];
  const unusable = folder?.unusable || mistake?.cause;
  const obstacle =
    (settings.read_only && t("readOnly")) ||
    ((!folder || folder.unusable) && t("workspace.needsFolder")) ||
    (!indexes.length && t("workspace.needsAgents"));

  function choosePath(to: string) {
    change((now) => ({ ...now, path: to }));
    sharing.reset();
  }

  function toggle(name: string) {
    const to = chosen.includes(name) ? chosen.filter((one) => one !== name) : [...chosen, name];
    change((now) => ({ ...now, chosen: to }));
    sharing.reset();
  }

  return (
    <>
      <Card title={t("workspace.folder")} hint={t("workspace.folderHint")}>
        <input
          className={`input input-sm w-full text-sm ${unusable ? "input-error" : ""}`}
          aria-label={t("workspace.path")}
          aria-invalid={!!unusable}
          placeholder={t("workspace.pathHint")}
          spellCheck={false}
          value={path}
          onChange={(event) => choosePath(event.target.value)}
        />
        {unusable && (
          <p role="alert" lang="en" className="text-error text-xs wrap-anywhere">
            {unusable}
          </p>
        )}
        <FolderBrowser path={path} onChange={choosePath} />
      </Card>
      <Instructions folder={folder} state={instructions} />
      <Card title={t("workspace.agents")} hint={t("workspace.agentsHint")}>
        {agents.map((agent) => (
          <label key={agent.index} className="flex cursor-pointer items-center gap-3">
            <input
              type="checkbox"
              className="checkbox checkbox-primary checkbox-sm rounded-md"
              checked={chosen.includes(agent.name)}
              onChange={() => toggle(agent.name)}
            />
            <span className="min-w-0 wrap-anywhere">
              <span className="block font-medium">{agent.name}</span>
              <span className="text-muted text-xs">
                {agent.folder
                  ? t("workspace.worksIn", { folder: agent.folder })
                  : t("workspace.ownFolder")}
              </span>
            </span>
          </label>
        ))}
      </Card>
      <Refused error={sharing.error} />
      <div className="flex flex-wrap items-center gap-3">
        <button
          className="btn btn-primary btn-sm"
          disabled={!!obstacle}
          aria-disabled={sharing.isPending}
          onClick={() => !sharing.isPending && sharing.mutate(undefined)}
        >
          {t("workspace.share")}
        </button>
        <p role="status" className="text-muted">
          {obstacle || (sharing.data && !mistake && <UptakeLine />)}
        </p>
      </div>
    </>
  );
}
