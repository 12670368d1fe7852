//! The ports as one page that loads nothing. All text from the input passes through [`markup`].

use portwarden_model::Finding;

use super::grid::{Cell, Grid, Line, Reach};
use super::listing::Listing;
use super::row::Row;
use crate::input::Unchecked;
use crate::report::inert::markup;

pub fn page(listings: &[Listing<'_>], unchecked: &[Unchecked], unreadable: &[Finding]) -> String {
    let unchecked = unchecked.iter().map(|each| format!("{each}: {}", each.reason));
    let unreadable = unreadable.iter().filter_map(|finding| {
        Some(format!("{}: {}", finding.locations.first()?.object.name, finding.message))
    });
    let gaps = each(unreadable.chain(unchecked), |gap| format!("<li>{}</li>\n", markup(&gap)));
    let gaps =
        if gaps.is_empty() { gaps } else { format!("<h2>Not checked</h2>\n<ul>\n{gaps}</ul>\n") };
    format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        script = include_str!("page.js"),
        content = each(listings, section) + &gaps,
    )
}

fn each<T>(items: impl IntoIterator<Item = T>, render: impl Fn(T) -> String) -> String {
    items.into_iter().map(render).collect()
}

fn section(listing: &Listing<'_>) -> String {
    let title = if listing.cluster.is_empty() {
        String::new()
    } else {
        format!("<h2>Cluster {}</h2>\n", markup(listing.cluster))
    };
    let headings = each(Row::HEADINGS, |heading| format!("<th scope=\"col\">{heading}</th>"));
    format!(
        "<section>\n{title}<h3>Ports held on nodes</h3>\n{}<h3>All listeners</h3>\n\
         <div class=\"scroll\"><table class=\"list\">\n<thead><tr>{headings}</tr></thead>\n<tbody>\n{}</tbody></table></div>\n</section>\n",
        map(&Grid::of(listing)),
        each(&listing.rows, listener),
    )
}

fn map(grid: &Grid<'_>) -> String {
    if grid.columns.is_empty() {
        return "<p>Nothing holds a host port or a node port.</p>\n".to_owned();
    }
    let ports =
        each(&grid.columns, |(port, protocol)| format!("<th scope=\"col\">{port}/{protocol}</th>"));
    format!(
        "<div class=\"scroll\"><table class=\"map\">\n<thead><tr><th scope=\"col\">Nodes</th>{ports}</tr></thead>\n<tbody>\n{}</tbody></table></div>\n",
        each(&grid.lines, line),
    )
}

fn line(line: &Line<'_>) -> String {
    let title = match line.names.as_slice() {
        [first, rest @ ..] if !rest.is_empty() => format!("{first} and {} alike", rest.len()),
        names => names.concat(),
    };
    let names = markup(&line.names.join(" "));
    format!(
        "<tr data-words=\"{names}\"><th scope=\"row\">{}</th>{}</tr>\n",
        markup(&title),
        each(&line.cells, cell)
    )
}

fn cell(cell: &Cell<'_>) -> String {
    let holders = each(&cell.holders, |(row, reach)| {
        let [port, _, address, object, container, _, origin] = row.cells();
        let clashes = each(&row.clashes, |clash| format!("\n{}", clash.message));
        format!(
            "<span class=\"holder{}\" data-words=\"{}\" title=\"{}\">{}</span>",
            if row.every_node && *reach == Reach::All { "" } else { " maybe" },
            markup(&format!("{port} {address} {object} {container}")),
            markup(&format!("{object}\n{origin}{clashes}")),
            markup(object.rsplit('/').next().unwrap_or_default()),
        )
    });
    if cell.has_clash {
        format!("<td class=\"clash\"><strong>clash</strong>{holders}</td>")
    } else {
        format!("<td>{holders}</td>")
    }
}

fn listener(row: &Row<'_>) -> String {
    let [port, scope, address, object, container, nodes, origin] = row.cells();
    // The names of thousands of nodes on every row would bloat the page.
    let names =
        row.nodes.as_deref().filter(|names| names.len() <= 100).unwrap_or_default().join(" ");
    let words = markup(&format!("{port} {address} {object} {container} {nodes} {names}"));
    let clashes = each(&row.clashes, |clash| format!("<strong>{}</strong>", markup(clash.message)));
    let cells = each([port, scope, address, object, container, nodes], |text| {
        format!("<td>{}</td>", markup(&text))
    });
    let class = if clashes.is_empty() { "" } else { " class=\"clash\"" };
    format!("<tr{class} data-words=\"{words}\">{cells}<td>{}{clashes}</td></tr>\n", markup(&origin))
}
