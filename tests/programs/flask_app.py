"""A small site for gunicorn. Nearly all of its time is in Flask, Werkzeug and Jinja."""

from flask import Flask, jsonify, render_template_string, request, url_for

app = Flask(__name__)
PAGE = """<ul>{% for item in items %}
<li><a href="{{ url_for('item', number=item.number) }}">{{ item.title | title }}</a>
{% endfor %}</ul>"""


@app.route("/")
def index():
    items = [{"number": n, "title": f"item <{n}>"} for n in range(int(request.args["count"]))]
    return render_template_string(PAGE, items=items)


@app.route("/item/<int:number>")
def item(number):
    return jsonify(number=number, next=url_for("item", number=number + 1))
