import { keepPreviousData, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { ArrowUp, Folder, FolderPlus } from "lucide-react";
import { useRef, useState } from "react";
import { useTranslation } from "react-i18next";
import { api, got } from "../../api/client";
import { Loading } from "../../ui/layout";
import { Refused } from "./Notice";

/** Looks into a folder, or into the person's home while none is named. */
export function useFolder(named: string) {
  const path = named.trim() || "~";
  return useQuery({
    queryKey: ["settings", "folder", path],
    queryFn: () => got(api.GET("/api/settings/folder", { params: { query: { path } } })),
    placeholderData: keepPreviousData,
    staleTime: 1000,
    gcTime: 0,
  });
}

function NewFolder({ parent, onMade }: { parent: string; onMade: (path: string) => void }) {
  const { t } = useTranslation("settings");
  const queries = useQueryClient();
  const [name, setName] = useState("");
  const making = useMutation({
    mutationFn: () => got(api.POST("/api/settings/folder", { body: { parent, name } })),
    onSuccess(made) {
      void queries.invalidateQueries({ queryKey: ["settings", "folder"] });
      setName("");
      onMade(made.path);
    },
  });
  return (
    <div className="border-base-300 flex flex-col gap-2 border-t p-2">
      <div className="flex gap-2">
        <input
          className="input input-sm w-full min-w-0 text-sm"
          aria-label={t("browser.newName")}
          placeholder={t("browser.newName")}
          value={name}
          onChange={(event) => setName(event.target.value)}
          onKeyDown={(event) => {
            if (event.key !== "Enter" || event.nativeEvent.isComposing) return;
            event.preventDefault(); // It would submit the form around the browser.
            making.mutate();
          }}
        />
        <button type="button" className="btn btn-sm" onClick={() => making.mutate()}>
          <FolderPlus aria-hidden className="size-4" />
          {t("browser.make")}
        </button>
      </div>
      <Refused error={making.error} />
    </div>
  );
}

/** Shows the folders in a folder. Going into one chooses it. */
export function FolderBrowser({
  path,
  onChange,
}: {
  path: string;
  onChange: (to: string) => void;
}) {
  const { t } = useTranslation("settings");
  const { data: folder, error } = useFolder(path);
  const list = useRef<HTMLDivElement>(null);
  if (error) return <Refused error={error} />;
  if (!folder) return <Loading />;
  const { parent } = folder;

  function enter(inner: string) {
    onChange(inner);
    list.current?.focus(); // The button that was pressed is about to go.
  }

  return (
    <div className="rounded-field border-base-300 border">
      <div className="border-base-300 flex items-center gap-2 border-b p-1.5">
        <button
          type="button"
          className="btn btn-ghost btn-square btn-sm"
          aria-label={t("browser.up")}
          disabled={!parent}
          onClick={() => parent && onChange(parent)}
        >
          <ArrowUp aria-hidden className="size-4" />
        </button>
        <p role="status" className="min-w-0 font-mono text-xs wrap-anywhere">
          {folder.path}
        </p>
      </div>
      <div
        ref={list}
        role="group"
        aria-label={t("browser.list")}
        tabIndex={-1}
        className="h-44 overflow-auto p-1.5 outline-none"
      >
        {folder.folders.map((name) => (
          <button
            key={name}
            type="button"
            className="hover:bg-base-200 rounded-field flex w-full cursor-pointer items-center gap-2 px-2 py-1.5 text-start wrap-anywhere"
            onClick={() => enter(`${folder.path.replace(/\/$/, "")}/${name}`)}
          >
            <Folder aria-hidden className="text-muted size-4 shrink-0" />
            {name}
          </button>
        ))}
        {!folder.folders.length && (
          <p className="text-muted p-2">{t(folder.exists ? "browser.empty" : "browser.missing")}</p>
        )}
        {folder.unlisted > 0 && (
          <p className="text-muted p-2">{t("browser.unlisted", { number: folder.unlisted })}</p>
        )}
      </div>
      <NewFolder parent={folder.path} onMade={onChange} />
    </div>
  );
}
